package corrflow.peer;

import java.io.IOException;

/**
 * Workload W4, as {@code pipelines/w4.toml} states it: a decline and a call in one session.
 *
 * <p>A late event may revise a session, open it again, or join it to another; a result whose start
 * moves is retracted. Flink's merging windows would move their state and two timers at each event.
 */
record W4() implements Rule {
    private static final int GAP_MS = 30_000;

    @Override
    public void onEvent(Event event, Customer customer) throws IOException {
        long watermark = customer.watermark();
        if (watermark >= event.time + Group.ALLOWED_LATENESS_MS) {
            customer.setAside(LateEvent.of(Scope.DECLINE_AND_CALL, event, watermark));
            return;
        }

        Group[] before = customer.groups();
        if (before == null) {
            before = new Group[0];
            customer.wakeAt(event.time + GAP_MS - 1 + Group.ALLOWED_LATENESS_MS);
        }
        // The event touches the sessions from `first` up to `last`: at most two.
        int first = 0;
        while (first < before.length && before[first].end() <= event.time) {
            first++;
        }
        int last = first;
        while (last < before.length && before[last].start < event.time + GAP_MS) {
            last++;
        }

        boolean keepsStart = first < last && before[first].start <= event.time;
        Group session = keepsStart ? before[first] : Group.of(event.time, GAP_MS);
        long end = Math.max(event.time + GAP_MS, first < last ? before[last - 1].end() : Long.MIN_VALUE);
        for (int index = keepsStart ? first + 1 : first; index < last; index++) {
            swallow(session, before[index], customer);
        }
        session.lengthMs = Math.toIntExact(end - session.start);
        session.add(event);
        if (session.matches()) {
            boolean isClosed = watermark >= session.close();
            if (isClosed || session.version > 0) {
                customer.emit(session.nextVersion(customer.name(), isClosed ? "confirmed" : "provisional", watermark));
            }
            customer.wakeAt(isClosed ? session.expiry() : session.close());
        }

        if (keepsStart && last == first + 1) {
            customer.changed(before);
        } else {
            Group[] groups = new Group[before.length - (last - first) + 1];
            System.arraycopy(before, 0, groups, 0, first);
            groups[first] = session;
            System.arraycopy(before, last, groups, first + 1, before.length - last);
            customer.store(groups);
        }
    }

    private static void swallow(Group session, Group other, Customer customer) {
        if (other.version > 0) {
            Correlation retraction = other.nextVersion(customer.name(), "retracted", customer.watermark());
            retraction.replacedBy = session.start;
            customer.emit(retraction);
        }
        session.absorb(other);
    }

    @Override
    public boolean windowsGrow() {
        return true;
    }
}

package corrflow.peer;

import java.io.IOException;
import java.util.Arrays;

/**
 * Workload W1, as {@code pipelines/w1.toml} states it: a decline and a call in one tumbling minute.
 *
 * <p>Each late event emits a new version. This is faster than Flink's window operator, which keeps
 * two timers for every customer and window.
 *
 * @param dropsRepeats W2's cheapest form, which relies on a duplicate having its original's customer and time
 */
record W1(boolean dropsRepeats) implements Rule {
    private static final int WINDOW_MS = 60_000;

    @Override
    public void onEvent(Event event, Customer customer) throws IOException {
        long watermark = customer.watermark();
        long start = event.time - Math.floorMod(event.time, WINDOW_MS);
        long expiry = start + WINDOW_MS - 1 + Group.ALLOWED_LATENESS_MS;
        if (watermark >= expiry) {
            customer.setAside(LateEvent.of(Scope.DECLINE_AND_CALL, event, watermark));
            return;
        }

        Group[] before = customer.groups();
        if (before == null) {
            before = new Group[0];
            customer.wakeAt(expiry);
        }
        int index = before.length;
        while (index > 0 && before[index - 1].start >= start) {
            index--;
        }
        Group[] groups = before;
        if (index == before.length || before[index].start != start) {
            groups = Arrays.copyOf(before, before.length + 1);
            System.arraycopy(before, index, groups, index + 1, before.length - index);
            groups[index] = Group.of(start, WINDOW_MS);
        } else if (dropsRepeats && groups[index].holds(event)) {
            return;
        }

        add(event, groups[index], customer);
        if (groups == before) {
            customer.changed(groups);
        } else {
            customer.store(groups);
        }
    }

    private static void add(Event event, Group group, Customer customer) {
        boolean matchedBefore = group.matches();
        group.add(event);
        if (!group.matches()) {
            return;
        }
        long watermark = customer.watermark();
        if (watermark >= group.close()) {
            customer.emit(group.nextVersion(customer.name(), "confirmed", watermark));
        }
        if (!matchedBefore) {
            customer.wakeAt(watermark < group.close() ? group.close() : group.expiry());
        }
    }

    @Override
    public boolean windowsGrow() {
        return false;
    }
}

package corrflow.peer;

import java.io.IOException;
import java.io.Serializable;

/** A workload's logic for one customer, which both Flink and Kafka Streams run. */
interface Rule extends Serializable {
    /** What an engine provides for the customer at hand. */
    interface Customer {
        String name();

        long watermark();

        /** The live windows, oldest first, or null. */
        Group[] groups() throws IOException;

        /** Replaces them; none clears the state. */
        void store(Group[] groups) throws IOException;

        /** Says that one of them was changed in place. */
        void changed(Group[] groups) throws IOException;

        /** Asks for {@link Rule#onTimer} once the watermark reaches {@code time}; once, however often it is asked. */
        void wakeAt(long time);

        void emit(Correlation result);

        void setAside(LateEvent late);
    }

    void onEvent(Event event, Customer customer) throws IOException;

    /**
     * A match is emitted as {@code confirmed} when its window closes, and as {@code final} when the
     * allowed lateness is over. Only a match has timers of its own; one more for each customer sweeps
     * out expired windows, and is set again for the newest that is left.
     */
    default void onTimer(long time, Customer customer) throws IOException {
        Group[] groups = customer.groups();
        if (groups == null) {
            return;
        }
        long watermark = customer.watermark();
        for (Group group : groups) {
            if (!group.matches()) {
                continue;
            }
            if (time >= group.expiry()) {
                customer.emit(group.nextVersion(customer.name(), "final", watermark));
            } else if (time == group.close()) {
                customer.wakeAt(group.expiry());
                if (watermark < group.expiry()) {
                    customer.emit(group.nextVersion(customer.name(), "confirmed", watermark));
                    customer.changed(groups);
                }
            }
        }

        Group[] live = Group.unexpired(groups, time);
        if (live != groups) {
            customer.store(live);
        }
        if (live.length > 0 && (live != groups || windowsGrow())) {
            customer.wakeAt(live[live.length - 1].expiry());
        }
    }

    /** If so, the sweep may find that the window it was set for is still there. */
    boolean windowsGrow();

    static Rule named(String workload) {
        return switch (workload) {
            case "w1" -> new W1(false);
            case "w4" -> new W4();
            default -> throw new IllegalArgumentException("there is no job '" + workload + "'");
        };
    }
}

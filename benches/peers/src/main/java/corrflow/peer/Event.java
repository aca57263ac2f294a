package corrflow.peer;

import java.util.Comparator;

/** The fields of an input line that the workloads use. A POJO, so Flink needs no Kryo for it. */
public class Event {
    public static final byte UNUSED = -1;
    public static final byte DECLINE = 0;
    public static final byte CALL = 1;
    public static final byte LOGIN = 2;

    /** How many bits of a position are the offset. */
    static final int OFFSET_BITS = 48;

    static final Comparator<Event> SCOPE_ORDER =
            Comparator.<Event>comparingLong(event -> event.time).thenComparingLong(event -> event.position);

    public String id;
    public String customer;
    /** Milliseconds since the Unix epoch. */
    public long time;
    /** Partition in the top bits and offset below, which orders events of equal time. */
    public long position;
    public byte role;
}

package corrflow.peer;

/** The fields of an input line that the workloads use. A POJO, so Flink needs no Kryo for it. */
public final class Event {
    public static final byte UNUSED = -1;
    public static final byte DECLINE = 0;
    public static final byte CALL = 1;
    public static final byte LOGIN = 2;

    public String id;
    public String customer;
    /** Milliseconds since the Unix epoch. */
    public long time;
    /** Partition in the top bits and offset below, which orders events of equal time. */
    public long position;
    public byte role;
}

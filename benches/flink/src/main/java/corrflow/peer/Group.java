package corrflow.peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/**
 * The state of one customer in one window.
 *
 * <p>Most groups never match, and all outlive the young generation. So their events are packed in
 * one array, which the collector need not trace, and unpacked only for a result.
 */
public final class Group {
    private static final int FIXED_BYTES = 2 * Long.BYTES + Byte.BYTES + Short.BYTES;
    private static final byte[] EMPTY = {};
    private static final Comparator<Event> SCOPE_ORDER =
            Comparator.<Event>comparingLong(event -> event.time).thenComparingLong(event -> event.position);

    public long start;
    /** How many versions of the result have been emitted. */
    public int version;
    /** Bit {@code r} is set once an event has played role {@code r}. */
    public byte roles;
    public int packedLength;
    public byte[] packed = EMPTY;

    void add(Event event) {
        byte[] id = event.id.getBytes(StandardCharsets.UTF_8);
        int length = packedLength + FIXED_BYTES + id.length;
        if (length > packed.length) {
            packed = Arrays.copyOf(packed, Math.max(length, packed.length * 3 / 2));
        }
        ByteBuffer.wrap(packed)
                .position(packedLength)
                .putLong(event.time)
                .putLong(event.position)
                .put(event.role)
                .putShort((short) id.length)
                .put(id);
        packedLength = length;
        roles |= (byte) (1 << event.role);
    }

    boolean has(byte role) {
        return (roles & 1 << role) != 0;
    }

    /** The events by time, partition and offset, without their customer. */
    List<Event> events() {
        List<Event> events = new ArrayList<>();
        ByteBuffer bytes = ByteBuffer.wrap(packed, 0, packedLength);
        while (bytes.hasRemaining()) {
            Event event = new Event();
            event.time = bytes.getLong();
            event.position = bytes.getLong();
            event.role = bytes.get();
            int idLength = bytes.getShort();
            event.id = new String(packed, bytes.position(), idLength, StandardCharsets.UTF_8);
            bytes.position(bytes.position() + idLength);
            events.add(event);
        }
        events.sort(SCOPE_ORDER);
        return events;
    }
}

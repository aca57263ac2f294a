package corrflow.peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The state of one customer in one window.
 *
 * <p>Most groups never match, and all outlive the young generation. So their events are packed in
 * one array, which the collector need not trace, and unpacked only for a result. A hot customer's
 * are folded into counts, but for those that may be evidence.
 */
public final class Group {
    static final long ALLOWED_LATENESS_MS = 60_000;

    private static final int FIXED_BYTES = 2 * Long.BYTES + Byte.BYTES + Short.BYTES;
    private static final int FOLD_AT_BYTES = 8192;
    private static final byte[] EMPTY = {};

    public long start;
    public int lengthMs;
    /** How many versions of the result have been emitted. With a short, a group takes 40 bytes. */
    public short version;
    /** Bit {@code r} is set once an event has played role {@code r}. */
    public byte roles;

    public int packedLength;
    public byte[] packed = EMPTY;
    /** How many events of each role are no longer in {@code packed}; null if none. */
    public int[] folded;

    static Group of(long start, int lengthMs) {
        Group group = new Group();
        group.start = start;
        group.lengthMs = lengthMs;
        return group;
    }

    long end() {
        return start + lengthMs;
    }

    /** Flink's watermark t promises no more events at or before t, hence the millisecond less. */
    long close() {
        return end() - 1;
    }

    long expiry() {
        return close() + ALLOWED_LATENESS_MS;
    }

    boolean matches() {
        return matches(roles);
    }

    static boolean matches(int roles) {
        return (roles & 1 << Event.DECLINE) != 0 && (roles & 1 << Event.CALL) != 0;
    }

    Correlation nextVersion(String customer, String status, long watermark) {
        return Correlation.of(Scope.DECLINE_AND_CALL, customer, start, end(), events(), folded)
                .as(++version, status, watermark, expiry());
    }

    void add(Event event) {
        byte[] id = event.id.getBytes(StandardCharsets.UTF_8);
        extend(FIXED_BYTES + id.length)
                .putLong(event.time)
                .putLong(event.position)
                .put(event.role)
                .putShort((short) id.length)
                .put(id);
        roles |= (byte) (1 << event.role);
        if (packedLength > FOLD_AT_BYTES) {
            fold();
        }
    }

    /** Adds the one event that another group's {@code packed} holds. */
    void addPacked(byte[] event) {
        extend(event.length).put(event);
        roles |= (byte) (1 << event[2 * Long.BYTES]);
    }

    /** Adds the events of another group. */
    void absorb(Group other) {
        extend(other.packedLength).put(other.packed, 0, other.packedLength);
        roles |= other.roles;
        for (int role = 0; other.folded != null && role < other.folded.length; role++) {
            countFolded(role, other.folded[role]);
        }
    }

    /** Whether an event with this one's time and id is here, and not folded. */
    boolean holds(Event event) {
        ByteBuffer bytes = ByteBuffer.wrap(packed);
        for (int at = 0; at < packedLength; ) {
            int idLength = bytes.getShort(at + FIXED_BYTES - Short.BYTES);
            if (bytes.getLong(at) == event.time
                    && event.id.equals(new String(packed, at + FIXED_BYTES, idLength, StandardCharsets.UTF_8))) {
                return true;
            }
            at += FIXED_BYTES + idLength;
        }
        return false;
    }

    /** Those of a customer's groups, oldest first, that outlive {@code time}. */
    static Group[] unexpired(Group[] groups, long time) {
        int first = 0;
        while (first < groups.length && groups[first].expiry() <= time) {
            first++;
        }
        return first == 0 ? groups : Arrays.copyOfRange(groups, first, groups.length);
    }

    private ByteBuffer extend(int bytes) {
        int at = packedLength;
        packedLength += bytes;
        if (packedLength > packed.length) {
            packed = Arrays.copyOf(packed, Math.max(packedLength, packed.length * 3 / 2));
        }
        return ByteBuffer.wrap(packed).position(at);
    }

    private void fold() {
        List<Event> events = events();
        int[] kept = new int[Scope.DECLINE_AND_CALL.roles.length];
        packedLength = 0;
        for (Event event : events) {
            if (++kept[event.role] <= Scope.MAX_EVIDENCE) {
                add(event);
            } else {
                countFolded(event.role, 1);
            }
        }
    }

    private void countFolded(int role, int events) {
        if (folded == null) {
            folded = new int[Scope.DECLINE_AND_CALL.roles.length];
        }
        folded[role] += events;
    }

    /** The events by time, partition and offset, without their customer. */
    private List<Event> events() {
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
        events.sort(Event.SCOPE_ORDER);
        return events;
    }
}

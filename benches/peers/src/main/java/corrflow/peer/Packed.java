package corrflow.peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The bytes in Kafka Streams' repartition topic and in its store. */
final class Packed {
    private static final int EVENT_BYTES = 3 * Long.BYTES + Byte.BYTES;
    private static final int GROUP_BYTES = Long.BYTES + 2 * Integer.BYTES + Short.BYTES + 2 * Byte.BYTES;

    private Packed() {}

    /** An event without its customer, after the newest time that its partition has had. */
    static byte[] event(long newest, Event event) {
        byte[] id = event.id.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(EVENT_BYTES + id.length)
                .putLong(newest)
                .putLong(event.time)
                .putLong(event.position)
                .put(event.role)
                .put(id)
                .array();
    }

    static long newest(byte[] packed) {
        return ByteBuffer.wrap(packed).getLong();
    }

    static Event event(byte[] packed) {
        ByteBuffer bytes = ByteBuffer.wrap(packed).position(Long.BYTES);
        Event event = new Event();
        event.time = bytes.getLong();
        event.position = bytes.getLong();
        event.role = bytes.get();
        event.id = new String(packed, EVENT_BYTES, bytes.remaining(), StandardCharsets.UTF_8);
        return event;
    }

    static byte[] groups(Group[] groups) {
        int length = Byte.BYTES;
        for (Group group : groups) {
            length += GROUP_BYTES + group.packedLength + foldedRoles(group) * Integer.BYTES;
        }
        ByteBuffer bytes = ByteBuffer.allocate(length).put((byte) groups.length);
        for (Group group : groups) {
            bytes.putLong(group.start).putInt(group.lengthMs).putShort(group.version).put(group.roles);
            bytes.putInt(group.packedLength).put(group.packed, 0, group.packedLength);
            bytes.put((byte) foldedRoles(group));
            for (int role = 0; role < foldedRoles(group); role++) {
                bytes.putInt(group.folded[role]);
            }
        }
        return bytes.array();
    }

    static Group[] groups(byte[] packed) {
        ByteBuffer bytes = ByteBuffer.wrap(packed);
        Group[] groups = new Group[Byte.toUnsignedInt(bytes.get())];
        for (int index = 0; index < groups.length; index++) {
            Group group = groups[index] = Group.of(bytes.getLong(), bytes.getInt());
            group.version = bytes.getShort();
            group.roles = bytes.get();
            group.packedLength = bytes.getInt();
            bytes.get(group.packed = new byte[group.packedLength]);
            int roles = bytes.get();
            group.folded = roles == 0 ? null : new int[roles];
            for (int role = 0; role < roles; role++) {
                group.folded[role] = bytes.getInt();
            }
        }
        return groups;
    }

    private static int foldedRoles(Group group) {
        return group.folded == null ? 0 : group.folded.length;
    }
}

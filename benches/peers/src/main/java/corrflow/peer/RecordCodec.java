package corrflow.peer;

import com.fasterxml.jackson.core.JsonEncoding;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Reads and writes the JSON of Kafka records for one thread. One parser and one generator serve all records. */
final class RecordCodec {
    /** The parser reads no further than the end of an object, so it never sees this run dry. */
    private static final class Feed extends ByteArrayInputStream {
        Feed() {
            super(new byte[0]);
        }

        void offer(byte[] value) {
            buf = value;
            pos = 0;
            count = value.length;
        }
    }

    private final Feed feed = new Feed();
    private final ByteArrayOutputStream written = new ByteArrayOutputStream();
    private EventParser parser;
    private JsonGenerator json;

    Event decode(byte[] value, int partition, long offset) {
        try {
            feed.offer(value);
            if (parser == null) {
                parser = new EventParser(feed);
            }
            return parser.next((long) partition << Event.OFFSET_BITS | offset);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    <T> byte[] encode(T record, Encoder<T> encoder) {
        try {
            if (json == null) {
                json = Output.JSON.createGenerator(written, JsonEncoding.UTF8);
            }
            written.reset();
            encoder.write(record, json);
            json.flush();
            return written.toByteArray();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}

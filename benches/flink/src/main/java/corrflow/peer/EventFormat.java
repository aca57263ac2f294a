package corrflow.peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;
import java.nio.CharBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.reader.BulkFormat;
import org.apache.flink.connector.file.src.util.IteratorResultIterator;
import org.apache.flink.core.fs.Path;

/**
 * Decodes JSON lines with one streaming Jackson parser over the bytes of each file.
 *
 * <p>No line is ever a string, unused fields are skipped, and events that play no role are dropped
 * here. A malformed line fails the job.
 */
final class EventFormat implements BulkFormat<Event, FileSourceSplit> {
    private static final JsonFactory JSON = new JsonFactory();
    private static final int BATCH_EVENTS = 4096;
    private static final int OFFSET_BITS = 48;

    private final List<String> fileNames;

    /** Takes the names of the files in partition order. */
    EventFormat(List<String> fileNames) {
        this.fileNames = fileNames;
    }

    @Override
    public Reader<Event> createReader(Configuration config, FileSourceSplit split) throws IOException {
        Path path = split.path();
        return new EventReader(
                JSON.createParser(path.getFileSystem().open(path)), fileNames.indexOf(path.getName()));
    }

    @Override
    public Reader<Event> restoreReader(Configuration config, FileSourceSplit split) {
        throw new UnsupportedOperationException("the benchmark takes no checkpoints");
    }

    @Override
    public boolean isSplittable() {
        return false;
    }

    @Override
    public TypeInformation<Event> getProducedType() {
        return Types.POJO(Event.class);
    }

    private static final class EventReader implements Reader<Event> {
        private final JsonParser parser;
        private final List<SerializedString> fieldOrder = new ArrayList<>();
        private long position;

        EventReader(JsonParser parser, long partition) {
            this.parser = parser;
            this.position = partition << OFFSET_BITS;
        }

        @Override
        public RecordIterator<Event> readBatch() throws IOException {
            long start = position;
            List<Event> batch = new ArrayList<>(BATCH_EVENTS);
            while (batch.size() < BATCH_EVENTS && parser.nextToken() == JsonToken.START_OBJECT) {
                Event event = readEvent();
                if (event.role != Event.UNUSED) {
                    batch.add(event);
                }
            }
            return batch.isEmpty() ? null : new IteratorResultIterator<>(batch.iterator(), start, 0);
        }

        private Event readEvent() throws IOException {
            Event event = new Event();
            event.position = position++;
            event.role = Event.UNUSED;
            String field;
            for (int index = 0; (field = nextField(index)) != null; index++) {
                parser.nextToken();
                switch (field) {
                    case "event_id" -> event.id = parser.getText();
                    case "occurred_at" -> event.time = parser.getLongValue();
                    case "customer" -> event.customer = parser.getText();
                    case "type" -> event.role = readRole();
                    default -> parser.skipChildren();
                }
            }
            return event;
        }

        /** Expects the name that the line before had here, which Jackson checks without a look-up. */
        private String nextField(int index) throws IOException {
            if (index == fieldOrder.size()) {
                String name = parser.nextFieldName();
                if (name != null) {
                    fieldOrder.add(new SerializedString(name));
                }
                return name;
            }
            if (parser.nextFieldName(fieldOrder.get(index))) {
                return fieldOrder.get(index).getValue();
            }
            if (parser.currentToken() != JsonToken.FIELD_NAME) {
                return null;
            }
            fieldOrder.set(index, new SerializedString(parser.currentName()));
            return parser.currentName();
        }

        private byte readRole() throws IOException {
            CharBuffer type =
                    CharBuffer.wrap(parser.getTextCharacters(), parser.getTextOffset(), parser.getTextLength());
            if ("login".contentEquals(type)) {
                return Event.LOGIN;
            }
            if ("declined".contentEquals(type)) {
                return Event.DECLINE;
            }
            return "call".contentEquals(type) ? Event.CALL : Event.UNUSED;
        }

        @Override
        public void close() throws IOException {
            parser.close();
        }
    }
}

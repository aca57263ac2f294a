package corrflow.peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;
import java.io.InputStream;
import java.nio.CharBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Decodes JSON events with one streaming Jackson parser over their bytes.
 *
 * <p>No line is ever a string, and unused fields are skipped. A malformed line fails the job.
 */
final class EventParser implements FileFormat.Parser<Event> {
    private static final JsonFactory JSON = new JsonFactory();

    private final JsonParser parser;
    private final List<SerializedString> fieldOrder = new ArrayList<>();

    EventParser(InputStream input) throws IOException {
        parser = JSON.createParser(input);
    }

    @Override
    public Event next(long position) throws IOException {
        if (parser.nextToken() != JsonToken.START_OBJECT) {
            return null;
        }
        Event event = new Event();
        event.position = position;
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

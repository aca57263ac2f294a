package corrflow.peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.StreamWriteFeature;
import java.io.IOException;
import java.time.LocalDate;
import java.util.HexFormat;

/** Encodes records with the fields of corrflow's output. */
final class Output {
    static final JsonFactory JSON = new JsonFactoryBuilder()
            .rootValueSeparator("")
            .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
            .build();

    private static final int DAY_MS = 86_400_000;

    private Output() {}

    static void correlation(Correlation result, JsonGenerator json) throws IOException {
        Scope scope = result.scope;
        String id = id(result.entity, result.start);
        json.writeStartObject();
        json.writeStringField("id", id);
        json.writeNumberField("version", result.version);
        json.writeStringField("supersedes", result.version == 1 ? null : id + "@" + (result.version - 1));
        json.writeStringField("status", result.status);
        json.writeStringField("scope", scope.label);
        if (result.replacedBy != null) {
            json.writeStringField("replaced_by", id(result.entity, result.replacedBy));
        }
        json.writeStringField("entity", result.entity);
        json.writeObjectFieldStart("window");
        timeField("start", result.start, json);
        timeField("end", result.end, json);
        json.writeEndObject();
        json.writeNumberField("confidence", result.confidence);
        json.writeObjectFieldStart("counts");
        for (int role = 0; role < scope.roles.length; role++) {
            json.writeNumberField(scope.roles[role], result.counts[role]);
        }
        json.writeEndObject();
        json.writeObjectFieldStart("values");
        json.writeEndObject();
        timeField("emitted_at", result.emittedAt, json);
        json.writeArrayFieldStart("evidence");
        for (Event event : result.evidence) {
            json.writeStartObject();
            json.writeStringField("role", scope.roles[event.role]);
            json.writeStringField("source", scope.sources[event.role]);
            json.writeStringField("id", event.id);
            timeField("time", event.time, json);
            json.writeObjectFieldStart("fields");
            if (event instanceof Flight flight && flight.role == Flight.DELAY) {
                json.writeStringField("dest", flight.dest);
                json.writeStringField("delay", flight.delay);
            }
            json.writeEndObject();
            json.writeEndObject();
        }
        json.writeEndArray();
        json.writeEndObject();
    }

    /** Leaves out {@code raw}, as keeping each line's text for it would slow every event. */
    static void late(LateEvent late, JsonGenerator json) throws IOException {
        json.writeStartObject();
        json.writeStringField("scope", late.scope.label);
        json.writeStringField("source", late.scope.sources[late.role]);
        json.writeStringField("id", late.id);
        timeField("time", late.time, json);
        timeField("watermark", late.watermark, json);
        json.writeEndObject();
    }

    /** FNV-1a over the window's start and the entity. */
    private static String id(String entity, long start) {
        long prime = 0x100000001b3L;
        long hash = (0xcbf29ce484222325L ^ start) * prime;
        for (int index = 0; index < entity.length(); index++) {
            hash = (hash ^ entity.charAt(index)) * prime;
        }
        return HexFormat.of().toHexDigits(hash);
    }

    /** Writes ISO 8601 into a template, which spares each time a {@code DateTimeFormatter}. */
    private static void timeField(String name, long epochMs, JsonGenerator json) throws IOException {
        LocalDate date = LocalDate.ofEpochDay(Math.floorDiv(epochMs, DAY_MS));
        int ms = Math.floorMod(epochMs, DAY_MS);
        char[] text = "0000-00-00T00:00:00.000Z".toCharArray();
        digitsBefore(4, date.getYear(), text);
        digitsBefore(7, date.getMonthValue(), text);
        digitsBefore(10, date.getDayOfMonth(), text);
        digitsBefore(13, ms / 3_600_000, text);
        digitsBefore(16, ms / 60_000 % 60, text);
        digitsBefore(19, ms / 1000 % 60, text);
        digitsBefore(23, ms % 1000, text);
        json.writeFieldName(name);
        json.writeString(text, 0, text.length);
    }

    private static void digitsBefore(int end, int value, char[] text) {
        for (; value > 0; value /= 10) {
            text[--end] = (char) ('0' + value % 10);
        }
    }
}

package corrflow.peer;

import com.fasterxml.jackson.core.JsonEncoding;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/**
 * Writes each subtask's records to {@code PREFIX.SUBTASK.jsonl}.
 *
 * <p>Flink's own file sink would add a commit protocol and an fsync, which a replay without
 * checkpoints does not need.
 */
final class JsonLinesSink<T> implements Sink<T> {
    private final String prefix;
    private final Encoder<T> encoder;

    JsonLinesSink(String prefix, Encoder<T> encoder) {
        this.prefix = prefix;
        this.encoder = encoder;
    }

    @Override
    public SinkWriter<T> createWriter(WriterInitContext context) throws IOException {
        String path = prefix + "." + context.getTaskInfo().getIndexOfThisSubtask() + ".jsonl";
        OutputStream file = new BufferedOutputStream(new FileOutputStream(path), 1 << 18);
        JsonGenerator json = Output.JSON.createGenerator(file, JsonEncoding.UTF8);
        return new SinkWriter<>() {
            @Override
            public void write(T record, Context ignored) throws IOException {
                encoder.write(record, json);
                json.writeRaw('\n');
            }

            @Override
            public void flush(boolean endOfInput) throws IOException {
                json.flush();
            }

            @Override
            public void close() throws IOException {
                json.close();
            }
        };
    }
}

package corrflow.peer;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.reader.BulkFormat;
import org.apache.flink.connector.file.src.util.IteratorResultIterator;
import org.apache.flink.core.fs.Path;

/** Reads each file in batches, through a parser of its own. Events that play no role are dropped here. */
final class FileFormat<T extends Event> implements BulkFormat<T, FileSourceSplit> {
    private static final int BATCH_EVENTS = 4096;

    /** Decodes the records of one file. */
    interface Parser<T> extends Closeable {
        /** The next event, or null at the end of the input. */
        T next(long position) throws IOException;
    }

    /** Makes the parser of a file. */
    interface Opener<T> extends Serializable {
        Parser<T> open(InputStream file) throws IOException;
    }

    private final Class<T> type;
    private final Opener<T> opener;
    private final List<String> fileNames;

    /** Takes the names of the files in partition order. */
    FileFormat(Class<T> type, Opener<T> opener, List<String> fileNames) {
        this.type = type;
        this.opener = opener;
        this.fileNames = fileNames;
    }

    @Override
    public Reader<T> createReader(Configuration config, FileSourceSplit split) throws IOException {
        Path path = split.path();
        Parser<T> parser = opener.open(path.getFileSystem().open(path));
        return new Reader<>() {
            private long position = (long) fileNames.indexOf(path.getName()) << Event.OFFSET_BITS;

            @Override
            public RecordIterator<T> readBatch() throws IOException {
                long start = position;
                List<T> batch = new ArrayList<>(BATCH_EVENTS);
                T event;
                while (batch.size() < BATCH_EVENTS && (event = parser.next(position++)) != null) {
                    if (event.role != Event.UNUSED) {
                        batch.add(event);
                    }
                }
                return batch.isEmpty() ? null : new IteratorResultIterator<>(batch.iterator(), start, 0);
            }

            @Override
            public void close() throws IOException {
                parser.close();
            }
        };
    }

    @Override
    public Reader<T> restoreReader(Configuration config, FileSourceSplit split) {
        throw new UnsupportedOperationException("the benchmark takes no checkpoints of files");
    }

    @Override
    public boolean isSplittable() {
        return false;
    }

    @Override
    public TypeInformation<T> getProducedType() {
        return Types.POJO(type);
    }
}

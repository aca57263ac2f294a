package corrflow.peer;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.Serializable;

/** Writes one record as one JSON value. */
interface Encoder<T> extends Serializable {
    void write(T record, JsonGenerator json) throws IOException;
}

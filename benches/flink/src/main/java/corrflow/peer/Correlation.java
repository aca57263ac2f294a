package corrflow.peer;

import java.util.List;

/** One version of a result, on its way to the sink. */
public final class Correlation {
    public String scope;
    public String entity;
    public long start;
    public long end;
    public int version;
    public String status;
    public double confidence;
    /** Indexed by role. */
    public int[] counts;
    public List<Event> evidence;
    public long emittedAt;
}

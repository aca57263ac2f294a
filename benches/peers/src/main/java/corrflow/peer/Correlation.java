package corrflow.peer;

import java.util.ArrayList;
import java.util.List;

/** One version of a result, on its way to the sink. */
public final class Correlation {
    public Scope scope;
    public String entity;
    public long start;
    public long end;
    public int version;
    public String status;
    /** The start of the session that swallowed this one, if any. */
    public Long replacedBy;

    public double confidence;
    /** Indexed by role. */
    public int[] counts;

    public List<Event> evidence;
    public long emittedAt;

    /** Scores a window's events, which are in the scope's order. {@code folded}, if not null, counts further ones. */
    static Correlation of(Scope scope, String entity, long start, long end, List<? extends Event> events, int[] folded) {
        Correlation result = new Correlation();
        result.scope = scope;
        result.entity = entity;
        result.start = start;
        result.end = end;
        result.counts = new int[scope.roles.length];
        result.evidence = new ArrayList<>();
        double doubt = 1;
        for (Event event : events) {
            doubt *= 1 - scope.weights[event.role];
            if (++result.counts[event.role] <= Scope.MAX_EVIDENCE) {
                result.evidence.add(event);
            }
        }
        for (int role = 0; folded != null && role < folded.length; role++) {
            doubt *= Math.pow(1 - scope.weights[role], folded[role]);
            result.counts[role] += folded[role];
        }
        result.confidence = toSixDecimals(1 - doubt);
        return result;
    }

    /** The watermark stands in for a replay clock, but is infinite once the input has ended, hence the expiry. */
    Correlation as(int version, String status, long watermark, long expiry) {
        this.version = version;
        this.status = status;
        emittedAt = Math.min(watermark, expiry);
        return this;
    }

    /** The product can be rounded onto a tie that the score is not on; what it lost then decides. */
    private static double toSixDecimals(double score) {
        double scaled = score * 1e6;
        boolean isTie = scaled - Math.floor(scaled) == 0.5;
        return Math.rint(isTie ? scaled + Math.signum(Math.fma(score, 1e6, -scaled)) / 4 : scaled) / 1e6;
    }
}

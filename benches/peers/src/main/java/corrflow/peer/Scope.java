package corrflow.peer;

/** What the pipelines say of each scope's roles. The arrays are indexed by role. */
public enum Scope {
    DECLINE_AND_CALL("decline_and_call"),
    LOGIN_DECLINE_CALL("login_decline_call"),
    WEATHER_DISRUPTION(
            "weather_disruption",
            new String[] {"delay", "weather"},
            new String[] {"departures", "weather"},
            new double[] {0.15, 0.4});

    /** For each role. */
    static final int MAX_EVIDENCE = 20;

    final String label;
    final String[] roles;
    final String[] sources;
    final double[] weights;

    Scope(String label) {
        this(
                label,
                new String[] {"decline", "call", "login"},
                new String[] {"events", "events", "events"},
                new double[] {0.6, 0.5, 0.1});
    }

    Scope(String label, String[] roles, String[] sources, double[] weights) {
        this.label = label;
        this.roles = roles;
        this.sources = sources;
        this.weights = weights;
    }
}

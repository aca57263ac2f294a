package corrflow.peer;

/** A long delay or an hour of bad weather, in workload W7. Its {@code customer} is the airport. */
public final class Flight extends Event {
    public static final byte DELAY = 0;
    public static final byte WEATHER = 1;

    public String dest;
    public String delay;
}

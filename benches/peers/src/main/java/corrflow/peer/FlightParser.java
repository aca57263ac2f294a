package corrflow.peer;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;

/**
 * Decodes the departures or the weather of workload W7, which it tells by the header.
 *
 * <p>It splits bytes at commas, as no cell is quoted, and builds no object for a row that plays no
 * role. The columns are those that {@code flights_year.py} writes.
 */
final class FlightParser implements FileFormat.Parser<Flight> {
    private static final int COLUMNS = 7;
    private static final Flight UNUSED = new Flight();

    static {
        UNUSED.role = Event.UNUSED;
    }

    private final InputStream input;
    private final byte[] bytes = new byte[1 << 18];
    /** Where each cell of the row starts, and then the next row. */
    private final int[] cells = new int[COLUMNS + 1];

    private final boolean isWeather;
    private int filled;

    FlightParser(InputStream input) throws IOException {
        this.input = input;
        isWeather = nextRow() && text(0).equals("observed");
    }

    @Override
    public Flight next(long position) throws IOException {
        if (!nextRow()) {
            return null;
        }
        // A comparison with NaN is false, as one with null is not true.
        if (!(isWeather ? number(6) < 2 || number(3) >= 25 || number(5) >= 0.05 : number(6) >= 45)) {
            return UNUSED;
        }
        Flight flight = new Flight();
        flight.position = position;
        if (isWeather) {
            flight.role = Flight.WEATHER;
            flight.customer = text(1);
            flight.id = flight.customer + "|" + text(0);
            flight.time = time(0);
        } else {
            flight.role = Flight.DELAY;
            flight.customer = text(4);
            flight.id = text(2) + "|" + text(1);
            flight.time = time(1);
            flight.dest = text(5);
            flight.delay = text(6);
        }
        return flight;
    }

    private boolean nextRow() throws IOException {
        int start = cells[COLUMNS];
        while (true) {
            int cell = 0;
            cells[0] = start;
            for (int at = start; at < filled; at++) {
                if (bytes[at] == ',') {
                    cells[++cell] = at + 1;
                } else if (bytes[at] == '\n') {
                    cells[COLUMNS] = at + 1;
                    return true;
                }
            }
            System.arraycopy(bytes, start, bytes, 0, filled -= start);
            cells[COLUMNS] = start = 0;
            int read = input.read(bytes, filled, bytes.length - filled);
            if (read <= 0) {
                return false;
            }
            filled += read;
        }
    }

    private String text(int cell) {
        return new String(bytes, cells[cell], cells[cell + 1] - 1 - cells[cell], StandardCharsets.UTF_8);
    }

    private double number(int cell) {
        int start = cells[cell];
        int end = cells[cell + 1] - 1;
        if (bytes[start] == 'N') {
            return Double.NaN;
        }
        for (int at = start; at < end; at++) {
            if (bytes[at] == '.') {
                return Double.parseDouble(text(cell));
            }
        }
        return bytes[start] == '-' ? -digits(start + 1, end - start - 1) : digits(start, end - start);
    }

    /** Reads {@code 2013-01-01T10:15:00Z}. */
    private long time(int cell) {
        int at = cells[cell];
        long day = LocalDate.of(digits(at, 4), digits(at + 5, 2), digits(at + 8, 2)).toEpochDay();
        return (((day * 24 + digits(at + 11, 2)) * 60 + digits(at + 14, 2)) * 60 + digits(at + 17, 2)) * 1000;
    }

    private int digits(int start, int length) {
        int value = 0;
        for (int at = start; at < start + length; at++) {
            value = value * 10 + bytes[at] - '0';
        }
        return value;
    }

    @Override
    public void close() throws IOException {
        input.close();
    }
}

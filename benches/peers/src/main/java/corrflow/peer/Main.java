package corrflow.peer;

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/**
 * Keeps one JVM warm, and runs a job in it whenever the harness asks.
 *
 * <pre>
 * Main files JOB OUT                            see {@link FileRuns}
 * Main flink|streams JOB BROKERS INTERVAL_MS    see {@link KafkaRuns}
 * </pre>
 *
 * <p>Each line of standard input is a request, and is answered by a line of JSON.
 */
public final class Main {
    /** Carries out requests. */
    interface Runs {
        String answer(String request) throws Exception;
    }

    private Main() {}

    public static void main(String[] args) {
        if (args.length < 3) {
            System.err.println("usage: Main files JOB OUT | Main flink|streams JOB BROKERS INTERVAL_MS");
            System.exit(2);
        }
        try {
            Runs runs = runs(args);
            BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String request; (request = requests.readLine()) != null; ) {
                System.out.println(runs.answer(request));
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        // The engines leave threads that would keep the JVM alive.
        System.exit(0);
    }

    private static Runs runs(String[] args) throws Exception {
        return switch (args[0]) {
            case "files" -> new FileRuns(args[1], new File(args[2]));
            case "flink" -> new FlinkOnKafka(Rule.named(args[1]), args[2], Integer.parseInt(args[3]));
            case "streams" -> new StreamsOnKafka(Rule.named(args[1]), args[2], Integer.parseInt(args[3]));
            default -> throw new IllegalArgumentException("there is no engine '" + args[0] + "'");
        };
    }
}

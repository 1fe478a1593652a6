import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.LoggerFactory;

/** One member's side of the driver protocol, which the Go package member describes. */
final class Member implements ConsumerRebalanceListener {
    /** The life of a member: it returns once {@link #stopped} completes. */
    interface Body {
        void run(Member member) throws Exception;
    }

    static final long RETRY_NANOS = 1_000_000_000L;

    private static final AtomicLong TICKETS = new AtomicLong();
    private static final Map<String, CompletableFuture<String>> ANSWERS = new ConcurrentHashMap<>();

    final List<String> topics;
    final Map<String, Object> properties = new HashMap<>();
    final String style;
    /** Completes on a stop command, or with the error that ends a framework's own threads. */
    final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private final String id;

    private Member(String[] fields) {
        id = fields[1];
        topics = List.of(fields[2].split(","));
        for (int i = 3; i < fields.length; i++) {
            String[] pair = fields[i].split("=", 2);
            properties.put(pair[0], pair[1]);
        }
        style = (String) properties.getOrDefault("lab.style", "");
        properties.keySet().removeIf(key -> key.startsWith("lab."));
    }

    static void serve(Body body) throws IOException {
        Map<String, Member> members = new HashMap<>();
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            String[] fields = line.split("\t");
            switch (fields[0]) {
                case "start" -> {
                    Member member = new Member(fields);
                    members.put(member.id, member);
                    new Thread(() -> member.live(body), "member-" + member.id).start();
                }
                case "stop" -> members.get(fields[1]).stopped.complete(null);
                case "answer" -> ANSWERS.remove(fields[1]).complete(fields[2]);
                default -> throw new IllegalArgumentException(line);
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private void live(Body body) {
        try {
            body.run(this);
            report("ended", "");
        } catch (Throwable failure) {
            LoggerFactory.getLogger(Member.class).error("The consumer ended", failure);
            report("ended", failure);
        }
    }

    /** Runs the handler and returns its answer. */
    String handle(String topic, int partition, long offset, long timestamp) {
        String answer = ask(topic, partition, offset, timestamp);
        if (!answer.startsWith("wait-")) {
            return answer;
        }
        OrderListener.waitUntil(answer, () -> ask(topic, partition, offset, timestamp));
        return "done";
    }

    private String ask(String topic, int partition, long offset, long timestamp) {
        String ticket = Long.toString(TICKETS.incrementAndGet());
        CompletableFuture<String> answer = new CompletableFuture<>();
        ANSWERS.put(ticket, answer);
        report("record", ticket + "\t" + topic + "\t" + partition + "\t" + offset + "\t" + timestamp);
        return answer.join();
    }

    void handleUntilDone(String topic, int partition, long offset, long timestamp) {
        while (handle(topic, partition, offset, timestamp).equals("retry")) {
            LockSupport.parkNanos(RETRY_NANOS);
        }
    }

    void report(String kind, String text) {
        System.out.println(kind + "\t" + id + "\t" + text);
    }

    void report(String kind, Throwable failure) {
        StringBuilder text = new StringBuilder(failure.toString());
        for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
            text.append(": ").append(cause);
        }
        report(kind, text.toString().replaceAll("\\s+", " "));
    }

    private void report(String kind, Collection<TopicPartition> partitions) {
        report(kind, partitions.stream().map(p -> p.topic() + ":" + p.partition()).collect(Collectors.joining(" ")));
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        report("assigned", partitions);
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        report("revoked", partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        report("lost", partitions);
    }
}

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.*;

/** Call new DeadLetters().run(config, producerConfig, topics, handler) in place of your poll loop. */
public final class DeadLetters {
    /** Deserialize in here: a deserializer that fails inside poll() fails on every poll. */
    public interface Handler { void handle(ConsumerRecord<byte[], byte[]> record) throws Exception; }

    private static final int ATTEMPTS = 3;
    private static final System.Logger LOG = System.getLogger("DeadLetters");

    private volatile boolean stopped;

    /** Makes run commit, leave the group and return. Any thread may call it. */
    public void stop() { stopped = true; }

    public void run(Map<String, Object> config, Map<String, Object> producerConfig, Collection<String> topics, Handler handler) throws Exception {
        Map<String, Object> settings = new HashMap<>(config);
        settings.put("enable.auto.commit", "false"); // on close it would commit a batch that failed half way
        // The retries of a whole batch must fit in the poll interval.
        settings.merge("max.poll.records", 50, (yours, most) -> Math.min(Integer.parseInt(yours.toString().trim()), (int) most));
        settings.merge("max.poll.interval.ms", 300_000, (yours, least) -> Math.max(Integer.parseInt(yours.toString().trim()), (int) least));
        Map<String, Object> producerSettings = new HashMap<>(producerConfig);
        producerSettings.put("acks", "all");
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
             var producer = new KafkaProducer<>(producerSettings, new ByteArraySerializer(), new ByteArraySerializer())) {
            consumer.subscribe(topics);
            while (!stopped) {
                ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofSeconds(1));
                for (var record : records) handleOrSetAside(record, handler, producer);
                try {
                    if (!records.isEmpty()) consumer.commitSync();
                } catch (CommitFailedException | RebalanceInProgressException e) {
                    LOG.log(System.Logger.Level.WARNING, "The next owner will repeat this batch", e);
                }
            }
        }
    }

    private static void handleOrSetAside(ConsumerRecord<byte[], byte[]> record, Handler handler, Producer<byte[], byte[]> producer) throws Exception {
        String why = "";
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            if (attempt > 0) Thread.sleep(1000);
            try {
                handler.handle(record);
                return;
            } catch (InterruptedException e) {
                throw e;
            } catch (Exception e) {
                why = record.topic() + "-" + record.partition() + "@" + record.offset() + ": " + e;
                LOG.log(System.Logger.Level.WARNING, "Failed on " + why, e);
            }
        }
        var letter = new ProducerRecord<>(record.topic() + "-dlt", null, record.key(), record.value(), record.headers());
        letter.headers().add("dead-letter", why.getBytes(StandardCharsets.UTF_8));
        producer.send(letter).get(); // the record is committed only once the broker has its copy
    }
}

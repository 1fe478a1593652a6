import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.SerializationException;

/** Call new KeepPolling<>(config, handler).run(topics) in place of your poll loop. */
public final class KeepPolling<K, V> implements ConsumerRebalanceListener {
    public interface Handler<K, V> { void handle(ConsumerRecord<K, V> record) throws Exception; }

    private static final int MAX_WAITING = 1000; // records in memory for one partition
    private static final System.Logger LOG = System.getLogger("KeepPolling");

    private final Map<TopicPartition, Worker> workers = new HashMap<>();
    private final Consumer<K, V> consumer;
    private final Handler<K, V> handler;
    private volatile boolean stopped;

    public KeepPolling(Map<String, Object> config, Handler<K, V> handler) { this(config, KafkaConsumer::new, handler); }

    public KeepPolling(Map<String, Object> config, Function<Map<String, Object>, Consumer<K, V>> newConsumer, Handler<K, V> handler) {
        Map<String, Object> settings = new HashMap<>(config);
        settings.put("enable.auto.commit", "false"); // it would commit records that still wait
        this.consumer = newConsumer.apply(settings);
        this.handler = handler;
    }

    /** Makes run commit, leave the group and return. Any thread may call it. */
    public void stop() { stopped = true; }

    public void run(Collection<String> topics) {
        try (consumer) {
            consumer.subscribe(topics, this);
            for (long committedAt = 0; !stopped; ) {
                for (ConsumerRecord<K, V> record : poll()) {
                    TopicPartition partition = new TopicPartition(record.topic(), record.partition());
                    Worker worker = workers.computeIfAbsent(partition, p -> new Worker());
                    worker.execute(() -> worker.handleUntilDone(record));
                }
                workers.forEach((partition, worker) -> {
                    if (worker.getQueue().size() >= MAX_WAITING) consumer.pause(Set.of(partition));
                    else consumer.resume(Set.of(partition));
                });
                if (System.currentTimeMillis() - committedAt >= 1000) {
                    consumer.commitAsync(finished(workers.keySet()), null);
                    committedAt = System.currentTimeMillis();
                }
            }
        }
    }

    private ConsumerRecords<K, V> poll() {
        try {
            return consumer.poll(Duration.ofMillis(100));
        } catch (SerializationException e) {
            LOG.log(System.Logger.Level.WARNING, "Retrying a record that cannot be deserialized", e);
            LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(1));
            return ConsumerRecords.empty();
        }
    }

    @Override public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}

    @Override public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        try {
            consumer.commitSync(release(partitions));
        } catch (CommitFailedException | RebalanceInProgressException e) {
            LOG.log(System.Logger.Level.WARNING, "The next owner will repeat some records", e);
        }
    }

    @Override public void onPartitionsLost(Collection<TopicPartition> partitions) { release(partitions); }

    /** Leaves waiting records to the next owner, and gives the running ones 5 s to finish. */
    private Map<TopicPartition, OffsetAndMetadata> release(Collection<TopicPartition> partitions) {
        List<Worker> leaving = new ArrayList<>();
        for (TopicPartition partition : partitions) {
            if (workers.containsKey(partition)) leaving.add(workers.get(partition));
        }
        leaving.forEach(worker -> { worker.getQueue().clear(); worker.shutdown(); });
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(5);
        try {
            for (Worker worker : leaving) worker.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        Map<TopicPartition, OffsetAndMetadata> offsets = finished(partitions);
        workers.keySet().removeAll(partitions);
        return offsets;
    }

    private Map<TopicPartition, OffsetAndMetadata> finished(Collection<TopicPartition> partitions) {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        workers.forEach((partition, worker) -> {
            if (partitions.contains(partition) && worker.next != null) offsets.put(partition, worker.next);
        });
        return offsets;
    }

    /** One thread for one partition, so that its records stay in order. */
    private final class Worker extends ThreadPoolExecutor {
        volatile OffsetAndMetadata next;

        Worker() { super(1, 1, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>()); }

        void handleUntilDone(ConsumerRecord<K, V> record) {
            while (!isShutdown()) {
                try {
                    handler.handle(record);
                    next = new OffsetAndMetadata(record.offset() + 1);
                    return;
                } catch (Throwable e) { // whatever escaped here would let the next record commit past this one
                    LOG.log(System.Logger.Level.WARNING, "Retrying offset " + record.offset() + " of " + record.topic() + "-" + record.partition(), e);
                    LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(1));
                }
            }
        }
    }
}

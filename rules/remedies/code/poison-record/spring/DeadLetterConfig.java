import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.annotation.Lazy;
import org.springframework.kafka.config.*;
import org.springframework.kafka.core.*;
import org.springframework.kafka.listener.*;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.stereotype.Component;
import org.springframework.util.backoff.FixedBackOff;

/** Changes every container factory, Spring Boot's or your own. Your listeners stay as they are, and may throw. */
@Component
@Lazy(false)
public class DeadLetterConfig implements SmartLifecycle {
    private final KafkaListenerEndpointRegistry listeners;

    public DeadLetterConfig(List<ConcurrentKafkaListenerContainerFactory<?, ?>> factories, KafkaListenerEndpointRegistry listeners) {
        this.listeners = listeners;
        factories.forEach(DeadLetterConfig::equip);
    }

    private static <K, V> void equip(ConcurrentKafkaListenerContainerFactory<K, V> factory) {
        // Dead letters go to the cluster that the consumer reads, with its login.
        Map<String, Object> connection = new HashMap<>(factory.getConsumerFactory().getConfigurationProperties());
        connection.keySet().removeIf(key -> key.matches("group\\..*|client\\.id|interceptor\\.classes|transactional\\.id"));
        connection.putAll(Map.of("acks", "all", "enable.auto.commit", "false", "auto.offset.reset", "none"));
        var template = new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(connection, new ByteArraySerializer(), new ByteArraySerializer()));
        var publisher = new DeadLetterPublishingRecoverer(template, (record, cause) -> new TopicPartition(record.topic() + "-dlt", -1));
        publisher.setFailIfSendResultIsError(true); // the record is committed only once the broker has its copy

        factory.setCommonErrorHandler(new DefaultErrorHandler(
                (record, cause) -> publisher.accept(readAgain(connection, record), cause),
                new FixedBackOff(1000, 2))); // three attempts, a second apart
        factory.setConsumerFactory(passingOnFailures(factory.getConsumerFactory()));
    }

    /** Gives the record's own bytes, whatever type it was deserialized to. */
    private static ConsumerRecord<byte[], byte[]> readAgain(Map<String, Object> connection, ConsumerRecord<?, ?> failed) {
        var partition = new TopicPartition(failed.topic(), failed.partition());
        try (var reader = new KafkaConsumer<>(connection, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            reader.assign(List.of(partition));
            reader.seek(partition, failed.offset());
            for (var record : reader.poll(Duration.ofSeconds(30))) {
                if (record.offset() == failed.offset()) return record;
            }
        }
        throw new IllegalStateException("Could not read offset " + failed.offset() + " of " + partition + " again");
    }

    /** A deserializer that fails inside poll() fails on every poll. Wrapped, it passes the failure on to the error handler. */
    private static <K, V> ConsumerFactory<K, V> passingOnFailures(ConsumerFactory<K, V> original) {
        Map<String, Object> config = new HashMap<>(original.getConfigurationProperties());
        for (String part : List.of("key", "value")) {
            Object named = config.get(part + ".deserializer");
            // A deserializer that was given as an object wins over the setting, which must then not become its delegate.
            Object given = part.equals("key") ? original.getKeyDeserializer() : original.getValueDeserializer();
            if (given != null || named == null || named.toString().contains("ErrorHandlingDeserializer")) continue;
            config.put("spring.deserializer." + part + ".delegate.class", named);
            config.put(part + ".deserializer", ErrorHandlingDeserializer.class);
        }
        var copy = new DefaultKafkaConsumerFactory<K, V>(config,
                () -> wrap(original.getKeyDeserializer(), true), () -> wrap(original.getValueDeserializer(), false));
        original.getListeners().forEach(copy::addListener);
        original.getPostProcessors().forEach(copy::addPostProcessor);
        return copy;
    }

    private static <T> Deserializer<T> wrap(Deserializer<T> given, boolean isKey) {
        return given == null || given instanceof ErrorHandlingDeserializer ? given : new ErrorHandlingDeserializer<>(given).keyDeserializer(isKey);
    }

    /** Runs before the listeners start. A batch listener would be given null for an unreadable record, which is then committed. */
    @Override public void start() {
        for (MessageListenerContainer container : listeners.getListenerContainers()) {
            if (container.getContainerProperties().getMessageListener() instanceof BatchMessageListener) {
                throw new IllegalStateException("DeadLetterConfig is for listeners of single records, and " + container.getListenerId() + " takes batches");
            }
        }
    }

    @Override public int getPhase() { return 0; }

    @Override public void stop() {}

    @Override public boolean isRunning() { return false; }
}

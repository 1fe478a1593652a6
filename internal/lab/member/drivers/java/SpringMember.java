import java.io.IOException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.listener.SeekToCurrentErrorHandler;
import org.springframework.util.backoff.FixedBackOff;

/** A spring-kafka listener container, with the framework's defaults, except that it retries a failed record for ever. */
public final class SpringMember {
    public static void main(String[] args) throws IOException {
        Member.serve(SpringMember::run);
    }

    private static void run(Member member) {
        ContainerProperties settings = new ContainerProperties(member.topics.toArray(String[]::new));
        settings.setConsumerRebalanceListener(member);
        settings.setMessageListener((MessageListener<byte[], byte[]>) record -> {
            String answer = member.handle(record.topic(), record.partition(), record.offset(), record.timestamp());
            if (answer.equals("fail")) {
                throw new IllegalStateException("the handler failed");
            } else if (answer.equals("retry")) {
                member.handleUntilDone(record.topic(), record.partition(), record.offset(), record.timestamp());
            }
        });
        KafkaMessageListenerContainer<byte[], byte[]> container = new KafkaMessageListenerContainer<>(
                new DefaultKafkaConsumerFactory<>(member.properties, new ByteArrayDeserializer(), new ByteArrayDeserializer()),
                settings);
        container.setErrorHandler(new SeekToCurrentErrorHandler(new FixedBackOff(1000, FixedBackOff.UNLIMITED_ATTEMPTS)));
        container.start();
        member.report("started", "");
        member.stopped.join();
        container.stop();
    }
}

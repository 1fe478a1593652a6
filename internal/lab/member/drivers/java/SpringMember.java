import java.io.IOException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.MessageListener;

/** A spring-kafka listener container, with the framework's defaults. */
public final class SpringMember {
    public static void main(String[] args) throws IOException {
        Member.serve(SpringMember::run);
    }

    private static void run(Member member) {
        ContainerProperties settings = new ContainerProperties(member.topics.toArray(String[]::new));
        settings.setConsumerRebalanceListener(member);
        settings.setMessageListener((MessageListener<byte[], byte[]>) record ->
                member.handleUntilDone(record.topic(), record.partition(), record.offset(), record.timestamp()));
        KafkaMessageListenerContainer<byte[], byte[]> container = new KafkaMessageListenerContainer<>(
                new DefaultKafkaConsumerFactory<>(member.properties, new ByteArrayDeserializer(), new ByteArrayDeserializer()),
                settings);
        container.start();
        member.report("started", "");
        member.stopped.join();
        container.stop();
    }
}

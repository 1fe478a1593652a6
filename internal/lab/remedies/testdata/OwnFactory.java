import java.util.*;
import org.apache.kafka.common.serialization.*;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;

/**
 * A container factory of the application's own, which nothing under spring.kafka reaches. Its consumer factory is no
 * bean, commits automatically, has a group that the listener does not use, and is given its deserializers as objects.
 */
public class OwnFactory {
    @Bean
    public ConcurrentKafkaListenerContainerFactory<String, Object> kafkaListenerContainerFactory(Environment settings) {
        Map<String, Object> config = new HashMap<>(Work.config(settings.getRequiredProperty("own.args", String[].class)));
        config.putAll(Map.of("group.id", "not-the-listeners", "enable.auto.commit", "true", "auto.commit.interval.ms", "100", "max.poll.records", "100"));
        // A StringBuilder stands for a type of the application's, for which it has no serializer.
        boolean typed = settings.getProperty("own.typed", Boolean.class, false);
        Deserializer<Object> values = (topic, data) -> {
            String value = new Work.Strict().deserialize(topic, data);
            return typed ? new StringBuilder(value) : value;
        };
        var factory = new ConcurrentKafkaListenerContainerFactory<String, Object>();
        factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(config, new StringDeserializer(), values));
        return factory;
    }
}

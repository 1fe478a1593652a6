import java.io.FileReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.springframework.boot.autoconfigure.kafka.KafkaConnectionDetails;
import org.springframework.boot.autoconfigure.kafka.KafkaProperties;
import org.springframework.boot.context.config.ConfigDataEnvironmentPostProcessor;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.cloud.stream.binder.ExtendedConsumerProperties;
import org.springframework.cloud.stream.binder.kafka.properties.KafkaBinderConfigurationProperties;
import org.springframework.cloud.stream.binder.kafka.properties.KafkaConsumerProperties;
import org.springframework.cloud.stream.binder.kafka.utils.BindingUtils;
import org.springframework.cloud.stream.config.BindingProperties;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/**
 * Loads each directory as Spring Boot would, with its app.env as the environment, and prints
 * what its consumers receive: "directory TAB binding TAB key TAB value", or "directory TAB refused".
 * The first argument lists the keys of interest.
 */
public class BindSpring {
    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i++) {
            StringBuilder lines = new StringBuilder();
            try {
                for (var consumer : consumers(Binder.get(environment(Path.of(args[i])))).entrySet()) {
                    for (String key : args[0].split(",")) {
                        Object value = consumer.getValue().get(key);
                        if (value != null) {
                            lines.append(String.join("\t", args[i], consumer.getKey(), key, asTheClientReadsIt(key, value))).append('\n');
                        }
                    }
                }
                System.out.print(lines);
            } catch (RuntimeException refusal) {
                System.err.println(args[i] + ": " + refusal);
                System.out.println(args[i] + "\trefused");
            }
        }
    }

    private static StandardEnvironment environment(Path directory) throws Exception {
        Map<String, Object> variables = new HashMap<>();
        if (Files.exists(directory.resolve("app.env"))) {
            Properties file = new Properties();
            file.load(new FileReader(directory.resolve("app.env").toFile()));
            file.forEach((name, value) -> variables.put((String) name, value));
        }
        StandardEnvironment environment = new StandardEnvironment();
        String name = StandardEnvironment.SYSTEM_ENVIRONMENT_PROPERTY_SOURCE_NAME;
        environment.getPropertySources().replace(name, new SystemEnvironmentPropertySource(name, variables));
        environment.getPropertySources().addFirst(new MapPropertySource("location", Map.of("spring.config.location", "file:" + directory + "/")));
        ConfigurationPropertySources.attach(environment);
        ConfigDataEnvironmentPostProcessor.applyTo(environment);
        return environment;
    }

    private static Map<String, Map<String, Object>> consumers(Binder binder) {
        KafkaProperties boot = binder.bindOrCreate("spring.kafka", KafkaProperties.class);
        Map<String, BindingProperties> bindings =
                binder.bind("spring.cloud.stream.bindings", Bindable.mapOf(String.class, BindingProperties.class)).orElse(Map.of());
        if (bindings.isEmpty()) {
            return Map.of("", boot.buildConsumerProperties(null));
        }
        var kafkaBinder = new KafkaBinderConfigurationProperties(boot, new DefaultListableBeanFactory().getBeanProvider(KafkaConnectionDetails.class));
        binder.bind("spring.cloud.stream.kafka.binder", Bindable.ofInstance(kafkaBinder));
        Map<String, Map<String, Object>> consumers = new TreeMap<>();
        bindings.forEach((name, binding) -> {
            var extension = binder.bindOrCreate("spring.cloud.stream.kafka.bindings." + name + ".consumer", KafkaConsumerProperties.class);
            consumers.put(name, BindingUtils.createConsumerConfigs(false, binding.getGroup(), new ExtendedConsumerProperties<>(extension), kafkaBinder));
        });
        return consumers;
    }

    private static String asTheClientReadsIt(String key, Object value) {
        ConfigDef.ConfigKey definition = ConsumerConfig.configDef().configKeys().get(key);
        return ConfigDef.convertToString(ConfigDef.parseType(key, value, definition.type), definition.type);
    }
}

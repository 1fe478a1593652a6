import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Properties;

/** Reads one base64 file a line, and prints its entries as base64 key:value pairs, or "refused". */
public class LoadProperties {
    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        StringBuilder output = new StringBuilder();
        for (String line; (line = input.readLine()) != null; output.append('\n')) {
            Properties properties = new Properties();
            try {
                properties.load(new StringReader(new String(Base64.getDecoder().decode(line), StandardCharsets.UTF_8)));
                properties.forEach((key, value) -> output.append(encode(key)).append(':').append(encode(value)).append(' '));
            } catch (IllegalArgumentException malformed) {
                output.append("refused");
            }
        }
        System.out.print(output);
    }

    private static String encode(Object text) {
        return Base64.getEncoder().encodeToString(text.toString().getBytes(StandardCharsets.UTF_8));
    }
}

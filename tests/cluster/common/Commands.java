import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.core.json.JsonReadFeature;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.json.JsonMapper;

/** Answers JSON requests on standard input, one a line, and halts the JVM when the input ends. */
final class Commands {
    interface Query {
        Object answer(JsonNode request) throws Exception;
    }

    interface Action {
        void run(JsonNode request) throws Exception;
    }

    private final Map<String, Query> handlers = new HashMap<>();

    Commands query(String name, Query query) {
        handlers.put(name, query);
        return this;
    }

    Commands action(String name, Action action) {
        return query(name, request -> {
            action.run(request);
            return null;
        });
    }

    /** The input ends when the parent does, however it dies. Halting skips slow shutdown hooks. */
    void serve() throws Exception {
        PrintStream replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        ProcessHandle.current().parent().ifPresent(parent -> parent.onExit().thenRun(Commands::halt));
        ObjectMapper json = JsonMapper.builder().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS).build();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            Map<String, Object> reply;
            try {
                JsonNode request = json.readTree(line);
                Object result = handlers.get(request.get("command").asText()).answer(request);
                reply = Collections.singletonMap("result", result);
            } catch (Throwable failure) {
                StringWriter trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                reply = Map.of("error", trace.toString());
            }
            replies.println(json.writeValueAsString(reply));
        }
        halt();
    }

    private static void halt() {
        Runtime.getRuntime().halt(0);
    }

    static List<String> strings(JsonNode array) {
        List<String> strings = new ArrayList<>();
        array.forEach(item -> strings.add(item.asText()));
        return strings;
    }

    static Map<String, String> stringMap(JsonNode object) {
        Map<String, String> map = new LinkedHashMap<>();
        object.fields().forEachRemaining(field -> map.put(field.getKey(), field.getValue().asText()));
        return map;
    }
}

package laketail.internal;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** A string map as it crosses JNI: an array of keys and values in turn. */
public final class Pairs {
    private Pairs() {}

    public static String[] of(Map<String, String> map) {
        String[] pairs = new String[2 * map.size()];
        int next = 0;
        for (Map.Entry<String, String> entry : map.entrySet()) {
            pairs[next++] = entry.getKey();
            pairs[next++] = entry.getValue();
        }
        return pairs;
    }

    public static Map<String, String> toMap(String[] pairs) {
        Map<String, String> map = new LinkedHashMap<>();
        for (int i = 0; i < pairs.length; i += 2) {
            map.put(pairs[i], pairs[i + 1]);
        }
        return Collections.unmodifiableMap(map);
    }
}

package laketail.doris;

import java.util.List;
import java.util.Map;
import org.apache.doris.jni.spi.DorisPlugin;
import org.apache.doris.jni.spi.JniScanner;
import org.apache.doris.jni.spi.JniScannerFactory;

/** What a BE finds in {@code plugins/jni/fluss}. */
public final class FlussPlugin implements DorisPlugin {
    @Override
    public Iterable<JniScannerFactory> getScannerFactories() {
        return List.of(new JniScannerFactory() {
            @Override
            public String getName() {
                return "reader";
            }

            @Override
            public JniScanner create(int batchSize, Map<String, String> parameters) {
                return new FlussScanner(batchSize, parameters);
            }
        });
    }
}

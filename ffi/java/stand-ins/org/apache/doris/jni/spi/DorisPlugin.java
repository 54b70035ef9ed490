package org.apache.doris.jni.spi;

import java.util.List;

public interface DorisPlugin {
    default Iterable<JniScannerFactory> getScannerFactories() {
        return List.of();
    }
}

package org.apache.doris.jni.spi;

import java.util.Map;

public interface JniScannerFactory {
    String getName();

    JniScanner create(int batchSize, Map<String, String> parameters);
}

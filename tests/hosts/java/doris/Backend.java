import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.doris.jni.spi.DorisPlugin;
import org.apache.doris.jni.spi.JniScanner;
import org.apache.doris.jni.spi.JniScannerFactory;

/** Loads and calls a plugin as a Doris BE does. */
final class Backend {
    static {
        System.loadLibrary("backend");
    }

    static native long blocksInUse();

    static native long mallocedBytes();

    private static native ByteBuffer view(long address, long bytes);

    /** The calls made, the rows read, and the JNI references after the first range and after the last. */
    static native long[] scanOnNativeThread(Supplier<JniScanner> scanners, int ranges);

    static ByteBuffer memory(long address, long bytes) {
        if (address == 0) {
            throw new IllegalStateException("a BE takes the address 0 for an unsupported type");
        }
        return view(address, bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    final JniScannerFactory factory;

    Backend(Path folder) throws IOException {
        List<URL> jars = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path jar : files.filter(file -> file.toString().endsWith(".jar")).sorted().toList()) {
                jars.add(jar.toUri().toURL());
            }
        }
        ClassLoader loader = new URLClassLoader(jars.toArray(URL[]::new), ClassLoader.getPlatformClassLoader()) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                return name.startsWith("org.apache.doris.jni.spi.")
                        ? Backend.class.getClassLoader().loadClass(name)
                        : super.loadClass(name, resolve);
            }
        };
        List<JniScannerFactory> factories = new ArrayList<>();
        ServiceLoader.load(DorisPlugin.class, loader)
                .forEach(plugin -> plugin.getScannerFactories().forEach(factories::add));
        if (factories.size() != 1 || !factories.get(0).getName().equals("reader")) {
            throw new IllegalStateException("not exactly one factory, named `reader`: " + factories);
        }
        factory = factories.get(0);
    }

    /** Gives each batch's meta address to {@code copy}, and returns the statistics. */
    Map<String, String> scan(Map<String, String> parameters, int columns, IntSupplier batchSizes, LongConsumer copy)
            throws IOException {
        JniScanner scanner = factory.create(batchSizes.getAsInt(), parameters);
        // Some of Doris's readers do not close a scanner that failed to open.
        scanner.open();
        try {
            for (long meta; (meta = scanner.getNextBatchMeta()) != 0; scanner.setBatchSize(batchSizes.getAsInt())) {
                copy.accept(meta);
                for (int column = 0; column < columns; column++) {
                    scanner.releaseColumn(column);
                }
                scanner.releaseTable();
            }
            scanner.getAppendDataTime();
            scanner.getCreateVectorTableTime();
            return scanner.getStatistics();
        } finally {
            scanner.releaseTable();
            scanner.close();
            scanner.close();
        }
    }
}

package laketail.internal;

import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.Locale;
import laketail.LaketailException;

/** Finds and loads {@code liblaketail.so}: inside the jar if it has one, or else beside it. */
public final class NativeLibrary {
    private static final String FILE = "liblaketail.so";
    private static final String PROPERTY = "laketail.library";
    private static final String PLATFORM =
            System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-" + System.getProperty("os.arch");

    private static Path home;

    private NativeLibrary() {}

    /** Returns the folder that laketail is installed in, which holds its settings. A failure is tried again. */
    public static synchronized Path load() throws LaketailException {
        if (home == null) {
            Path folder = find();
            if (Native.interfaceVersion() != Native.INTERFACE_VERSION) {
                throw new LaketailException.Unsupported(FILE + " and its jar are of different releases");
            }
            home = folder;
        }
        return home;
    }

    private static Path find() throws LaketailException {
        URL packed = NativeLibrary.class.getResource(PLATFORM + "/" + FILE);
        String named = System.getProperty(PROPERTY, "");
        try {
            // A file serves one class loader, so the plugin leaves the named one to the API.
            if (packed == null) {
                return loadFile(jarFolder().resolve(FILE));
            }
            if (!named.isEmpty()) {
                return loadFile(Path.of(named).toAbsolutePath());
            }
            loadPacked(packed);
            return jarFolder();
        } catch (IOException | UnsatisfiedLinkError | URISyntaxException cause) {
            String remedy = packed == null ? "it must lie beside the jar" : "-D" + PROPERTY + " can name another file";
            LaketailException failure = new LaketailException.Unavailable(
                    "cannot load " + FILE + " for " + PLATFORM + " (" + remedy + "): " + cause);
            failure.initCause(cause);
            throw failure;
        }
    }

    private static Path loadFile(Path file) {
        System.load(file.toString());
        return file.getParent();
    }

    /** The folder is its owner's alone, and is gone once the library is mapped. */
    private static void loadPacked(URL packed) throws IOException {
        Path file = Files.createTempDirectory("laketail-").toAbsolutePath().resolve(FILE);
        try (InputStream bytes = packed.openStream()) {
            Files.copy(bytes, file);
            loadFile(file);
        } finally {
            Files.deleteIfExists(file);
            Files.delete(file.getParent());
        }
    }

    /** A jar that is no file, such as one inside another, is taken to be installed where Java is. */
    private static Path jarFolder() throws URISyntaxException {
        CodeSource source = NativeLibrary.class.getProtectionDomain().getCodeSource();
        URL jar = source == null ? null : source.getLocation();
        boolean isFile = jar != null && jar.getProtocol().equals("file");
        return isFile ? Path.of(jar.toURI()).getParent() : Path.of(System.getProperty("java.home"));
    }
}

package laketail.internal;

import java.lang.System.Logger.Level;
import laketail.LaketailException;

/** The methods of {@code ffi/src/jni}, for use after {@link NativeLibrary#load}. Maps are {@link Pairs}. */
public final class Native {
    static final int INTERFACE_VERSION = 1;

    private static final System.Logger LOGGER = System.getLogger("laketail");
    private static final Level[] LEVELS = {Level.DEBUG, Level.INFO, Level.WARNING};

    private Native() {}

    /** The library calls this, from any thread. */
    private static void log(int level, String line) {
        LOGGER.log(LEVELS[level], line);
    }

    static native int interfaceVersion();

    static native void cancel(long handle);

    static native void close(long handle);

    public static native long newHost(String home, String[] settings) throws LaketailException;

    public static native String[][] plan(long host, String uri, String sql, String[] options, long schemaAddress)
            throws LaketailException;

    public static native long query(long host, String uri, String sql, String[] options, int threads, long schemaAddress)
            throws LaketailException;

    public static native int nextOfRows(long rows, long arraysAddress, int arrayCount, long headroom)
            throws LaketailException;

    public static native long newScanner(long host, String[] properties) throws LaketailException;

    public static native void requestSchema(long scanner, long schemaAddress) throws LaketailException;

    public static native void open(long scanner, String[] range, long schemaAddress) throws LaketailException;

    public static native int next(long scanner, long arraysAddress, int arrayCount, long headroom)
            throws LaketailException;

    public static native void setBatchRows(long scanner, int rows) throws LaketailException;

    public static native void closeRange(long scanner) throws LaketailException;

    public static native String[] counters(long scanner) throws LaketailException;

    public static native long dorisOpen(String[] parameters, int firstOffset, long[] offsetChanges)
            throws LaketailException;

    public static native int dorisColumnCount(long reader) throws LaketailException;

    public static native long[] dorisNext(long reader, int rows) throws LaketailException;

    public static native String[] dorisStatistics(long reader) throws LaketailException;
}

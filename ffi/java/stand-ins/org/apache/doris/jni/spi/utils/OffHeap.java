package org.apache.doris.jni.spi.utils;

/** The memory is a BE's, so the test host implements these. */
public class OffHeap {
    public static native long allocateMemory(long bytes);

    public static native void freeMemory(long address);

    public static native void setMemory(long address, byte value, long bytes);

    public static native void putLong(Object base, long address, long value);

    public static native long getLong(Object base, long address);
}

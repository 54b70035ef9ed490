package org.apache.doris.jni.spi.vec;

public class ColumnType {
    public enum Type {
        BIGINT
    }

    public ColumnType(String name, Type type) {}
}

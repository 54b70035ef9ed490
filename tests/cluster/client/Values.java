import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.Decimal;
import org.apache.fluss.row.GenericArray;
import org.apache.fluss.row.GenericMap;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.TimestampLtz;
import org.apache.fluss.row.TimestampNtz;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.types.ArrayType;
import org.apache.fluss.types.DataType;
import org.apache.fluss.types.DecimalType;
import org.apache.fluss.types.MapType;
import org.apache.fluss.types.RowType;

/** JSON values as Fluss values. Bytes are hex, times are ISO text, and a map is a list of pairs. */
final class Values {
    private Values() {}

    /** A row is a list in column order, or an object in which absent columns are null. */
    static GenericRow row(JsonNode json, RowType type) {
        GenericRow row = new GenericRow(type.getFieldCount());
        for (int i = 0; i < type.getFieldCount(); i++) {
            JsonNode field = json.isArray() ? json.get(i) : json.get(type.getFieldNames().get(i));
            row.setField(i, value(field, type.getTypeAt(i)));
        }
        return row;
    }

    private static Object value(JsonNode json, DataType type) {
        if (json == null || json.isNull()) {
            return null;
        }
        String text = json.asText();
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> json.asBoolean();
            case TINYINT -> Byte.valueOf(text);
            case SMALLINT -> Short.valueOf(text);
            case INTEGER -> Integer.valueOf(text);
            case BIGINT -> Long.valueOf(text);
            case FLOAT -> Float.valueOf(text);
            case DOUBLE -> Double.valueOf(text);
            case CHAR, STRING -> BinaryString.fromString(text);
            case BINARY, BYTES -> HexFormat.of().parseHex(text);
            case DECIMAL -> Decimal.fromBigDecimal(
                    new BigDecimal(text), ((DecimalType) type).getPrecision(), ((DecimalType) type).getScale());
            case DATE -> (int) LocalDate.parse(text).toEpochDay();
            case TIME_WITHOUT_TIME_ZONE -> (int) (LocalTime.parse(text).toNanoOfDay() / 1_000_000);
            case TIMESTAMP_WITHOUT_TIME_ZONE -> TimestampNtz.fromLocalDateTime(LocalDateTime.parse(text));
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> TimestampLtz.fromInstant(OffsetDateTime.parse(text).toInstant());
            case ARRAY -> array(json, (ArrayType) type);
            case MAP -> map(json, (MapType) type);
            case ROW -> row(json, (RowType) type);
        };
    }

    private static GenericArray array(JsonNode json, ArrayType type) {
        Object[] elements = new Object[json.size()];
        for (int i = 0; i < elements.length; i++) {
            elements[i] = value(json.get(i), type.getElementType());
        }
        return new GenericArray(elements);
    }

    private static GenericMap map(JsonNode json, MapType type) {
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (JsonNode pair : json) {
            entries.put(value(pair.get(0), type.getKeyType()), value(pair.get(1), type.getValueType()));
        }
        return new GenericMap(entries);
    }
}

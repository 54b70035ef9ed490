package laketail;

import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * The ranges of a statement. Any scanners may read them, in any order.
 *
 * @param schema the schema of every range's batches
 * @param ranges each is complete but for secrets, which a scanner takes from its own properties
 * @param limit the statement's LIMIT, to which the caller cuts the result
 * @param isCount whether the result is one row with the number of rows in the ranges, which have no columns
 * @param explanation what will be read and why, for people
 */
public record Plan(
        Schema schema, List<Map<String, String>> ranges, OptionalLong limit, boolean isCount, String explanation) {}

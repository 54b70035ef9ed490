// Reads a table as a Doris table reader would, imports the batches with Arrow C++, and prints the rows.
#include <arrow/array.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "laketail.hpp"

extern "C" bool abi_matches();

namespace {

using Batches = std::vector<std::shared_ptr<arrow::RecordBatch>>;

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("not true: ") + what);
}

template <typename Call>
LaketailCode code_of(Call call) {
  try {
    call();
  } catch (const laketail::Error& error) {
    return error.code();
  }
  return LAKETAIL_CODE_OK;
}

Batches read_ranges(laketail::Scanner& scanner, laketail::Plan& plan) {
  auto planned = arrow::ImportSchema(plan.schema.get()).ValueOrDie();
  Batches batches;
  for (const auto& range : plan.ranges) {
    require(arrow::ImportSchema(scanner.open(range).get()).ValueOrDie()->Equals(planned), "one schema");
    for (int64_t size = 1;; size *= 2) {
      scanner.set_batch_rows(size);
      auto batch = scanner.next();
      if (!batch) break;
      require(batch->length > 0 && batch->length <= size, "the batch size holds");
      batches.push_back(arrow::ImportRecordBatch(batch.get(), planned).ValueOrDie());
    }
  }
  return batches;
}

// The host, plan and scanner are all gone when this returns.
Batches read_table(const std::string& uri, const std::string& table) {
  std::atomic<int> log_lines = 0;
  laketail::Host host({{"stall_timeout", "20s"}}, [&](LaketailLogLevel, std::string_view) { ++log_lines; });
  auto plan = host.plan(uri, "SELECT * FROM " + table);
  laketail::Scanner scanner(host);

  auto panicking = plan.ranges.at(0);
  panicking["laketail.force_panic"] = "next";
  scanner.open(panicking);
  require(code_of([&] { scanner.next(); }) == LAKETAIL_CODE_INTERNAL, "a panic is an error");
  require(code_of([&] { scanner.open({}); }) == LAKETAIL_CODE_INVALID_INPUT, "an empty range is an error");

  scanner.set_batch_rows(1);
  scanner.open(plan.ranges.at(0));
  require(scanner.next()->length == 1, "a range can be stopped early");
  scanner.close_range();

  Batches batches = read_ranges(scanner, plan);
  require(scanner.counters().at("BatchesReturned") == batches.size() + 1, "batches are counted");
  auto stream = arrow::ImportRecordBatchReader(host.query(uri, "SELECT * FROM " + table + " LIMIT 1", {}, 2).get());
  Batches limited = stream.ValueOrDie()->ToRecordBatches().ValueOrDie();
  require(limited.size() == 1 && limited[0]->num_rows() == 1, "a query is one stream, with its limit");
  require(log_lines > 0, "the log callback is called");

  scanner.open(plan.ranges.at(0));
  std::thread([&] { scanner.cancel(); }).join();
  require(code_of([&] { scanner.next(); }) == LAKETAIL_CODE_CANCELLED, "a cancelled scan is an error");
  return batches;
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 3 && abi_matches(), "usage: host URI DB.TABLE");
  for (const auto& batch : read_table(argv[1], argv[2])) {
    require(batch->ValidateFull().ok(), "a batch outlives its scanner");
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (int column = 0; column < batch->num_columns(); ++column) {
        std::cout << (column ? "|" : "") << batch->column(column)->GetScalar(row).ValueOrDie()->ToString();
      }
      std::cout << '\n';
    }
  }
  return EXIT_SUCCESS;
}

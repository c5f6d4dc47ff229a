#include "cuda/driver.hpp"
#include "cuda/staging.hpp"

namespace annex::detail {

Pool<StagingLoan::Entry>& StagingLoan::pool() {
  // It is never destroyed, so it can be used during exit.
  static auto& pool = *new Pool<Entry>(SIZE_MAX, [] { return std::make_unique<Entry>(); });
  return pool;
}

Pool<StagingLoan::Entry>::Loan StagingLoan::borrowFor(const Context* borrower) {
  const unsigned long long driverContext = currentDriverContextId();
  Pool<Entry>::Loan loan = pool().borrow([&](Pool<Entry>::List& idle) {
    const auto find = [&](auto suits) {
      return std::find_if(idle.begin(), idle.end(), [&](const std::unique_ptr<Entry>& entry) {
        return entry->driverContext == driverContext && suits(*entry);
      });
    };
    // A queue may wait for its own earlier copies, but not for another's, which could be held up by
    // long work.
    const auto own = find([&](const Entry& entry) { return entry.lastBorrower == borrower; });
    return own != idle.end() ? own
                             : find([](const Entry& entry) { return entry.staging.isIdle(); });
  });
  loan->driverContext = driverContext;
  loan->lastBorrower = borrower;
  return loan;
}

StagingLoan::StagingLoan(const Context* borrower) : loan_(borrowFor(borrower)) {}

void StagingLoan::freeIdle() {
  const unsigned long long driverContext = currentDriverContextId();
  pool().freeIdle([&](const Entry& entry) {
    return entry.driverContext == driverContext && entry.staging.isIdle();
  });
}

}  // namespace annex::detail

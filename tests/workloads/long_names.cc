/* Names far wider than a terminal, in calls, samples, sleeps and a contended lock. */
#include <map>
#include <pthread.h>
#include <string>
#include <unistd.h>
#include <vector>

namespace warehouse::inventory_management::double_entry_bookkeeping
{
pthread_mutex_t the_lock_that_guards_every_single_account = PTHREAD_MUTEX_INITIALIZER;

template <class Accounts> struct ledger {
	static void *reconcile_all_outstanding_accounts(void *unused)
	{
		pthread_mutex_lock(&the_lock_that_guards_every_single_account);
		for (volatile int i = 0; i < 20000000; i = i + 1)
			;
		usleep(100000);
		pthread_mutex_unlock(&the_lock_that_guards_every_single_account);
		return unused;
	}
};
} // namespace warehouse::inventory_management::double_entry_bookkeeping

int main()
{
	using namespace warehouse::inventory_management::double_entry_bookkeeping;
	using accounts = std::map<std::string, std::vector<std::string>>;
	pthread_t threads[2];

	for (pthread_t &thread : threads)
		pthread_create(&thread, nullptr,
			       ledger<accounts>::reconcile_all_outstanding_accounts, nullptr);
	for (pthread_t thread : threads)
		pthread_join(thread, nullptr);
}

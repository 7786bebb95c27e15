// Sleeps in a member of a class template.
#include "../nap.h"

namespace shapes
{
template <typename T> struct Box {
	__attribute__((noipa)) static int rest(T time)
	{
		SLEEP_US(time);
		return 1;
	}
};
} // namespace shapes

int main()
{
	return shapes::Box<int>::rest(50000) != 1;
}

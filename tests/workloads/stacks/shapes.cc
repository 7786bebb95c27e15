// Sleeps in a member of a class template.
#include <unistd.h>

namespace shapes
{
template <typename T> struct Box {
	__attribute__((noipa)) static int rest(T time)
	{
		return usleep(time) + 1;
	}
};
} // namespace shapes

int main()
{
	return shapes::Box<int>::rest(50000) != 1;
}

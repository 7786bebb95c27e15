// A name with parentheses of its own: an anonymous namespace, and a function type as an argument.
#include "burn.h"

namespace
{
template <typename T> struct Holder {
	TRACED static void spin(int ms)
	{
		burn(ms);
	}
};
} // namespace

int main()
{
	Holder<int(char, long)>::spin(200);
}

// throws N: N rounds, of which the odd ones throw through each function. Prints what it caught.
#include <cstdio>
#include <cstdlib>
#include <string>

#define TRACED __attribute__((noipa))

extern "C" {
int scale(int n);
int visit(int (*callback)(int), int n);
int forward(int (*callback)(int), int n);
}

static volatile int sink;

namespace shop
{
struct Owner {
	long id;
	~Owner()
	{
		sink = 0;
	}
};

struct Cart {
	int add(int items);
	int add(const char *item);
	Owner owner(int id);
};

TRACED int Cart::add(int items)
{
	if (items % 2)
		throw items;
	return items;
}

TRACED int Cart::add(const char *item)
{
	return *item;
}

// Small, but returned through a hidden pointer, since it has a destructor.
TRACED Owner Cart::owner(int id)
{
	return Owner{id};
}

TRACED int checkout(int items)
{
	std::string needs_cleanup(40, 'x');

	return Cart().add(items) + 1;
}
} // namespace shop

namespace
{
template <typename Signature> TRACED int apply(Signature *function, int n)
{
	return function(n) + 1;
}
} // namespace

template <typename Call> static int throws(Call call)
{
	try {
		call();
		return 0;
	} catch (int) {
		return 1;
	}
}

static int compare(const void *left, const void *)
{
	return shop::checkout(*static_cast<const int *>(left));
}

int main(int, char **argv)
{
	int caught = 0;

	for (int i = 0; i < atoi(argv[1]); i++) {
		int pair[] = {i, i};

		caught += throws([&] { apply<int(int)>(shop::checkout, i); });
		caught += throws([&] { visit(shop::checkout, i); });
		caught += throws([&] { forward(shop::checkout, i); });
		caught += throws([&] { qsort(pair, 2, sizeof(int), compare); });
		sink = shop::Cart().add("pear") + shop::Cart().owner(77).id + scale(5);
	}
	printf("caught %d\n", caught);
}

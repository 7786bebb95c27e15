#include "../harness.h"
#include "base/util.h"
#include "config.h"
#include "symbols/user/demangle.h"

#define CHECK_MADE(call, expected)            \
	do {                                  \
		AUTO(free) char *made = call; \
		REQUIRE(made);                \
		CHECK_TEXT(made, expected);   \
	} while (0)

static void parameters_go_by_bracket_matching(void)
{
	CHECK_MADE(shorten_name("(anonymous namespace)::run<void (int)>(void (*)(int))"),
		   "(anonymous namespace)::run<void (int)>");
	CHECK_MADE(shorten_name("A::get(int) const::{lambda(int)#1}::operator()(int) const"),
		   "A::get::{lambda(int)#1}::operator()");
	CHECK_MADE(shorten_name("A::operator<(A const&) &&"), "A::operator<");
	CHECK_MADE(shorten_name("A<(1>2)>::operator->()"), "A<(1>2)>::operator->");
	CHECK_MADE(shorten_name("name[abi:cxx11](int)"), "name");
	CHECK_MADE(shorten_name("cooperator(int)"), "cooperator");
	CHECK_MADE(shorten_name("cut<short(("), "cut<short((");
	CHECK_MADE(shorten_name(""), "");
}

static void template_arguments_go_too(void)
{
	CHECK_MADE(strip_template_arguments("a::Box<b::C<int> >::get<2>"), "a::Box::get");
	CHECK_MADE(strip_template_arguments("operator<< <char>"), "operator<<");
	CHECK_MADE(strip_template_arguments("<T as Drop>::drop"), "<T as Drop>::drop");
}

static void other_names_stay(void)
{
	CHECK_MADE(demangle_short("f"), "f");
	CHECK_MADE(demangle_short("main.(*T).Get"), "main.(*T).Get");
	CHECK_MADE(demangle_short("_Znot valid"), "_Znot valid");
}

#if HAVE_DEMANGLE
static void cxx_names(void)
{
	CHECK_MADE(demangle_short("_ZNK2ns3BoxIiE3getEl"), "ns::Box<int>::get");
	CHECK_MADE(demangle_short("_ZN12_GLOBAL__N_15applyIFiiEEEiPT_i"),
		   "(anonymous namespace)::apply<int (int)>");
	CHECK_MADE(demangle_short("_ZN2ns5parseEi.isra.0"), "ns::parse.isra.0");
	CHECK_MADE(demangle_short("_Znwm"), "operator new");
}

static void rust_names(void)
{
	CHECK_MADE(demangle_short("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
	CHECK_MADE(demangle_short("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123"),
		   "core::fmt::write");
	CHECK_MADE(demangle_short("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
}
#endif

const struct test_case cases[] = {
	CASE(parameters_go_by_bracket_matching),
	CASE(template_arguments_go_too),
	CASE(other_names_stay),
#if HAVE_DEMANGLE
	CASE(cxx_names),
	CASE(rust_names),
#endif
	{0},
};

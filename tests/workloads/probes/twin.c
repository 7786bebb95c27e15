/* A second static function named twin, for shapes.c. */
static __attribute__((noipa)) int twin(int n)
{
	return n + 2;
}

int call_other_twin(int n)
{
	return twin(n) * twin(n);
}

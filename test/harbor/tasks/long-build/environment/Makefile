total: total.c
	cc -Wall -o $@ $<

/* Linked if the program has no main(argc, argv). Without it, the search for one ends at
   wasi-libc's, which calls any other form of main wrongly. It is no function, so it is never run. */
char __main_argc_argv;

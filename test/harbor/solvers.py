"""The task that solvers.ts solves only while its first result is still in the context."""

NOTE_INSTRUCTION = "The note can be read once. Read it, look through the pages, and write its code to /app/code."
NOTE = "RUN seq 1000 1400 >note && echo The code is 7731. >>note\n"

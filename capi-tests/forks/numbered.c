// A host program that says which one it is. NUMBER is defined when it is built.
void get_number(int *number) { *number = NUMBER; }

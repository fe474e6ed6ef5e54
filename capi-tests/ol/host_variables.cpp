// A host program whose variables need care: g++ makes the first unique in the whole process, and
// the other two lie in memory that cannot be written.
inline int shared_by_name = 1;
extern const int constant = 2;
extern int *const relocated_constant = &shared_by_name;

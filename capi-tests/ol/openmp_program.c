// An OpenMP program with a variable that only its image for the host device has.
int in_image = 7;
#pragma omp declare target to(in_image) device_type(nohost)

int main(void) {
#pragma omp target
  {
  }
}

// MPICH's C++ classes, whose callbacks take objects where C's take handles.
#include <mpi.h>

#include <cassert>
#include <cstdio>

static int deleted, comm_code, win_code, file_code;

static void multiply(const void *in, void *inout, int count, const MPI::Datatype &datatype) {
  assert(datatype == MPI::INT);
  for (int i = 0; i < count; i++) static_cast<int *>(inout)[i] *= static_cast<const int *>(in)[i];
}

static int copy_next(const MPI::Comm &comm, int, void *, void *value, void *copy, bool &flag) {
  *static_cast<int **>(copy) = static_cast<int *>(value) + 1;
  flag = comm == MPI::COMM_WORLD;
  return MPI::SUCCESS;
}

static int note_deleted(MPI::Comm &, int, void *value, void *state) {
  deleted = *static_cast<int *>(value) + *static_cast<int *>(state);
  return MPI::SUCCESS;
}

static void on_comm(MPI::Comm &comm, int *code, ...) { comm_code = comm.Get_size() > 0 ? *code : 0; }
static void on_win(MPI::Win &win, int *code, ...) { win_code = win.Get_group().Get_size() > 0 ? *code : 0; }
static void on_file(MPI::File &file, int *code, ...) { file_code = file.Get_size() == 0 ? *code : 0; }

int main() {
  MPI::Init();
  MPI::Intracomm &world = MPI::COMM_WORLD;
  MPI::Op op;
  op.Init(multiply, true);
  int two = 2, product = 0;
  world.Allreduce(&two, &product, 1, MPI::INT, op);
  assert(product == 1 << world.Get_size());

  static int values[] = {10, 20}, state = 3;
  world.Set_attr(MPI::Comm::Create_keyval(copy_next, note_deleted, &state), values);
  world.Dup().Free();
  assert(deleted == 23);

  MPI::Intracomm comm = world.Dup();
  comm.Set_errhandler(MPI::Comm::Create_errhandler(on_comm));
  comm.Call_errhandler(MPI::ERR_TAG);
  MPI::Win win = MPI::Win::Create(values, sizeof values, 1, MPI::INFO_NULL, world);
  win.Set_errhandler(MPI::Win::Create_errhandler(on_win));
  win.Call_errhandler(MPI::ERR_BASE);
  win.Free();
  MPI::File file = MPI::File::Open(world, "empty", MPI::MODE_CREATE | MPI::MODE_RDWR, MPI::INFO_NULL);
  file.Set_errhandler(MPI::File::Create_errhandler(on_file));
  file.Call_errhandler(MPI::ERR_IO);
  file.Close();
  assert(comm_code == MPI::ERR_TAG && win_code == MPI::ERR_BASE && file_code == MPI::ERR_IO);

  int thrown = MPI::SUCCESS;
  comm.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  try {
    comm.Send(&two, 1, MPI::INT, comm.Get_size(), 0);
  } catch (MPI::Exception &exception) {
    thrown = exception.Get_error_class();
  }
  assert(thrown == MPI::ERR_RANK);
  MPI::Finalize();
  std::puts("done");
}

//! Models through the public interface.

mod files;
